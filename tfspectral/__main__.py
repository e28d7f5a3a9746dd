from tfspectral.cli.main import main

main()
