"""The parts of map.py."""
