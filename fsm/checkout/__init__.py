"""Private checkouts of the person's repository, in which nothing that runs changes their files.

`home` is the root of the person's own work tree.
"""
