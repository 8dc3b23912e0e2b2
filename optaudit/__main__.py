from optaudit.cli import main

main()
