from rai_client.cli import main

main()
