"""All that touches a repository. dulwich reads history; the `git` program touches working trees."""
