"""`python -m levan` is the `levan` command."""

from levan.app.cli import main

if __name__ == "__main__":
    main()
