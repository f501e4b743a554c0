"""Defragment: move a few pods so that a gang fits room that is free, but scattered."""
