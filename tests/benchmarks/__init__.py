"""Each benchmark runs in a process that is set up as the plantgate command's is."""

from console.cli.main import tune_process

tune_process()
