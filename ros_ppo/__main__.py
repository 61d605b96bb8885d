from ros_ppo.cli.main import main

raise SystemExit(main())
