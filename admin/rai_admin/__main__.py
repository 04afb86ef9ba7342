from rai_admin.cli import main

main()
