"""A tree in other forms. Each is a function of the model's conditions."""
