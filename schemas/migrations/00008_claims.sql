-- +goose NO TRANSACTION
-- +goose Up

ALTER TABLE alias_facts
    ADD COLUMN IF NOT EXISTS sender LowCardinality(String) COMMENT 'game or server, or empty if that was not recorded',
    ADD COLUMN IF NOT EXISTS proof String COMMENT 'The secret that the guest id is the hash of, if the device sent it';

CREATE TABLE IF NOT EXISTS write_probes (id String)
ENGINE = Memory
SETTINGS min_rows_to_keep = 1000, max_rows_to_keep = 2000
COMMENT 'Rows that a reader writes and then looks for, to know that its server has all earlier writes.';
