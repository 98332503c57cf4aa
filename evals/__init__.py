"""Tools that make and check the evaluation data. The product imports none of them."""
