"""The web page of `levan serve`."""
