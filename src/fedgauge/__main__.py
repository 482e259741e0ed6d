"""`python -m fedgauge` is the `fedgauge` command."""

from fedgauge.cli.main import main

if __name__ == "__main__":
    main()
