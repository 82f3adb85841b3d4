"""From pictures to rows: blocks, and the plan that runs them."""
