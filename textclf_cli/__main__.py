from textclf_cli.commands.main import main

main()
