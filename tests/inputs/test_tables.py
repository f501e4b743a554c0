import pytest

from pumice.api import keys
from pumice.api.errors import PumiceError
from pumice.api.kubernetes.pod import Pod
from pumice.core import Options
from pumice.diagnosis.whatif import Snapshot
from pumice.inputs.workload import read_workload
from tests.support.plane import shared_data

CLEAN = """\
name,submit,duration,pods,gpu,cpu,memory,queue,priority
train,0,1h30m,2,4,8,16Gi,research,100
probe,90,600,,,0.5,,,
"""
NODE = "{kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 64, memory: 1Ti, nvidia.com/gpu: 8}}}"


def pods_of(workload):
    return {
        key: each.object
        for key, each in Snapshot(workload.documents, Options(), 2e9).run().server[Pod].items()
    }


def test_a_row_is_a_job_that_runs(read):
    workload = read(jobs_csv=CLEAN, node_yaml=NODE)
    seen = {
        key: (
            pod.spec.node_name,
            pod.spec.priority,
            pod.annotations[keys.RUN_FOR],
            pod.labels[keys.QUEUE_NAME],
        )
        for key, pod in pods_of(workload).items()
    }
    assert seen == {
        "default/train-worker-0": ("a", 100, "1h30m", "research"),
        "default/train-worker-1": ("a", 100, "1h30m", "research"),
        "default/probe-worker-0": ("a", 0, "10m", "default"),
    }
    requests = pods_of(workload)["default/train-worker-0"].spec.containers[0].resources.requests
    assert requests == {"cpu": "8", "memory": "16Gi", keys.GPU: "4"}
    assert workload.documents[-1]["metadata"]["creationTimestamp"] == "2026-01-01T00:01:30Z"
    assert workload.notes == ["jobs.csv: queues that no manifest defines have weight 1: research"]


HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("0.5", "0,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "headings": "Job Name,Submit-Time,Runtime,Replicas,GPUs,CPUs,MEMORY,Queue,Priority\n" + BODY,
    "title": "Jobs of March,,,\n\n" + CLEAN,
    "empty-rows": CLEAN.replace("\n", "\n\n,,,,,,,,\n# a comment\n"),
    "empty-column": CLEAN.replace("\n", ",\n"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spellings": CLEAN.replace("1h30m,2", "0-01:30:00,2.0").replace(",90,", ",1m30s,"),
    "exponent": CLEAN.replace(",100", ",1.00E+02"),
    "dates": CLEAN.replace(",0,", ",2026-01-01 00:00,").replace(",90,", ",2026-01-01T01:01:30+01:00,"),
    "unix-times": CLEAN.replace(",0,", ",1767225600,").replace(",90,", ",1767225690,"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, form):
    saved, clean = read(jobs_csv=SAVED[form]), read(jobs_csv=CLEAN)
    assert (saved.documents, saved.notes) == (clean.documents, clean.notes)


def test_a_table_is_known_without_its_suffix(read):
    assert read(jobs=CLEAN).documents == read(jobs_csv=CLEAN).documents


def test_offsets_count_from_when_the_cluster_is_there(read):
    node = NODE.replace("name: a", "name: a, creationTimestamp: '2027-05-01T12:00:00Z'")
    job = read(jobs_csv=CLEAN, node_yaml=node).documents[-1]
    assert job["metadata"]["creationTimestamp"] == "2027-05-01T12:01:30Z"


def test_a_table_without_rows_is_noted(read):
    assert read(jobs_csv=HEADER, node_yaml=NODE).notes == ["jobs.csv has a header and no rows"]


def test_the_other_columns(read):
    workload = read(a_csv="namespace,pods,min_available,gpu,estimate,preemptable,durration\nml,4,2,1,2h,No,5")
    [job] = workload.documents
    assert job["metadata"] == {"name": "job-1", "namespace": "ml"}
    assert (job["spec"]["minAvailable"], job["spec"]["runningEstimate"]) == (2, "2h")
    assert job["spec"]["tasks"][0]["template"]["metadata"]["annotations"] == {keys.PREEMPTABLE: "false"}
    assert workload.notes == ['a.csv: ignored the column "durration"; did you mean "duration"?']


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("probe", "train", 'line 3: the name "train" is taken by line 2'),
        ("probe", "My Job", "line 3: name: 'My Job' is not a Kubernetes name"),
        ("16Gi", "16", "line 2: memory: 16 is less than a megabyte"),
        ("16Gi", "16 GB", "line 2: memory: '16 GB' is not a quantity"),
        (",2,4,", ",2,0.5,", "line 2: gpu: '0.5' is not a whole number"),
        (",2,4,", ",0,4,", "line 2: pods: 0 is not from 1"),
        (",90,", ",01/02/2026,", "line 3: submit: '01/02/2026' is not a time"),
        (",90,", ",2026-01-01,", "line 3: submit: the column mixes dates"),
        ("600", "1:30", "line 3: duration: '1:30' is not a duration"),
        ("0.5", "0,5", "line 3: the row has 10 cells and the header 9"),
        ("probe", '"probe', "line 3: not valid CSV"),
        (",100", ",high", 'line 2: priority: there is no PriorityClass "high"'),
        (",cpu,", ",GPU,", 'line 1: the column "gpu" appears twice'),
        (",cpu,", ",Job ID,", 'line 1: the columns "name" and "job_id" both give the name; keep one'),
        ("gpu,cpu,memory", "a,b,c", "line 1: a table of jobs needs a column gpu, cpu or memory"),
        (CLEAN, "gpu;duration\n1;5.400", "line 2: 5.400 is ambiguous"),
        (HEADER, "", "has no header row"),
    ],
)
def test_a_mistake_is_named_at_its_line(read, old, new, message):
    with pytest.raises(PumiceError) as raised:
        read(jobs_csv=CLEAN.replace(old, new))
    assert str(raised.value).startswith("jobs.csv")
    assert message in str(raised.value)


def test_a_trace_runs_under_the_default_configuration(read):
    workload = read(
        nodes_csv="sn,cpu_milli,memory_mib,gpu,model\nslow,8000,4096,8,P100\nfast,8000,4096,1,A10\n",
        pods_csv="name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n"
        "part,1000,512,1,460,T4|A10,10,100,40\nnever-ran,1000,512,2,1000,,20,50,\n",
    )
    seen = {
        key: (
            pod.spec.node_name,
            pod.spec.containers[0].resources.requests[keys.GPU],
            pod.annotations[keys.RUN_FOR],
        )
        for key, pod in pods_of(workload).items()
    }
    assert seen == {"default/part": ("fast", "1", "60s"), "default/never-ran": ("slow", "2", "30s")}
    assert workload.notes == ["pods.csv: each pod that asks for part of a GPU takes a whole one (1)"]


def test_alibabas_whole_trace_is_read():
    documents = read_workload([str(shared_data("alibaba-gpu-2023"))]).documents
    gpus = [int(each["status"]["allocatable"][keys.GPU]) for each in documents if each["kind"] == "Node"]
    assert (len(gpus), sum(gpus), len(documents) - len(gpus)) == (1213, 6212, 8152)
