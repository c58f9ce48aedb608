"""The logs of evaluation tools, each as a table with a row for every output that was judged."""
