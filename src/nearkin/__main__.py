"""`python -m nearkin` is the `nearkin` command."""

from nearkin.cli import main

raise SystemExit(main())
