"""The capacity plugin: each queue states what it deserves, alone or in a tree."""
