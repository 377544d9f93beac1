from llmaz_migrate.cli.dropin import main

main()
