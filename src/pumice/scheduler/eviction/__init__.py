"""One planner for every action that evicts: who may go, who must, and carrying it out."""
