import typer

app = typer.Typer()
teach = typer.Typer()
