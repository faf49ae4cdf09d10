"""The adaptel tree: fine adaptels merged once, so that any scale is a table look-up."""
