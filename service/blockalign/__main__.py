from blockalign.cli import main

main(prog_name="blockalign")
