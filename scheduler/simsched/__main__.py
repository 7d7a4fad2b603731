from simsched.cli.main import main

main()
