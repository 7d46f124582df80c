DROP INDEX engine_predicted_id IF EXISTS
