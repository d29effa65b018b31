"""What a tree is: its nodes, its conditions, and the frame that holds it."""
