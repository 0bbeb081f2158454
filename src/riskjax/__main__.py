from riskjax.cli import main

raise SystemExit(main())
