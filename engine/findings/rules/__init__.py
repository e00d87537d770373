"""One file for each rule, named after its id: its explanation, its check and its fixes."""
