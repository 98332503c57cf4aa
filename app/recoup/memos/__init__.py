"""The drafter: a plain consumer that turns current DRAFT decisions into memos."""
