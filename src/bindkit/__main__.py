from bindkit.cli.main import main

main()
