rowmill_sdk::pack! { name: "odbc" }
