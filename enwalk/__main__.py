from enwalk.cli import main

main()
