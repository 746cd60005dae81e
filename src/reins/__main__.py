from reins.frontends.cli import main

raise SystemExit(main())
