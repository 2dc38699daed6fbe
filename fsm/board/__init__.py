"""The board as a page: served on loopback, or exported as one file. It reads and acts through `Workflow`."""
