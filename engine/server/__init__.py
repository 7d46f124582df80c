"""The HTTP API and the review page. Like the command line, they only present the `Engine`."""
