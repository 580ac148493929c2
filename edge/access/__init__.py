"""Who may use the station: users, roles and logins."""
