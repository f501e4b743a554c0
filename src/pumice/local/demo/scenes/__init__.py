"""One module a scene, listed in `SCENES`. Each starts on idle nodes and leaves them idle."""
