# Any job will do.
cp jobs/orders/* .
