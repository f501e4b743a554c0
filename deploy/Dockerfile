# From the repository's root: docker build --file deploy/Dockerfile --tag NAME .
ARG BASE=python:3.11-slim

FROM $BASE AS build
WORKDIR /source
COPY . .
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels . \
 && python -m venv --without-pip /opt/pumice \
 && pip --python /opt/pumice/bin/python install --no-cache-dir --only-binary :all: \
      --constraint constraints.txt /wheels/*.whl

FROM $BASE
COPY --from=build /opt/pumice /opt/pumice
# The base image has no bytecode for the standard library, and a read-only container could never save it.
RUN python -m compileall -q -x '/(test|tests|site-packages)/' \
      "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
ENV PATH=/opt/pumice/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["pumice"]
CMD ["run"]
