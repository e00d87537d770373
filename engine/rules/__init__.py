"""A workload's placement rules as rows and forms, and the edits that change them."""
