"""What `make` runs on the host before anything is installed: the standard library of Python 3.9 and up."""
