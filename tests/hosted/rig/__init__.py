"""Runs Postern as a team would host it, and plays its editors, people and upstreams."""
