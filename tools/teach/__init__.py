"""Teachers: each fits one kind of product and exports its recipe."""
