"""The command line, the web page, the demo and the benchmark."""
