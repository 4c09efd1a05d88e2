"""The `qpsvm` command. Each command loads the library only when it runs, so `--help` is quick."""
