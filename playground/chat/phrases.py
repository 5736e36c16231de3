"""Wording that the playground puts into prompts. Google's guide fixes none of it, so users may edit it."""

THINK_BRIEFLY = "Think briefly."
SUMMARISE = "Summarise this reasoning in one or two sentences.\n\n{thought}"
CARRIED_OVER = "Summary of your earlier reasoning: {summary}"
