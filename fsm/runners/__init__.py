"""Test results by name, from the command that people already type. One module for each runner."""
