"""Why a design does not fit, and what would make it fit."""
