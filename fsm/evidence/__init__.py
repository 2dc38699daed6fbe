"""What the controller sees for itself. dulwich reads history; the `git` program touches working trees."""
