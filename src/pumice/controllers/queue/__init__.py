"""The Queue controller: defaults, states, Commands and reports of mistakes."""
