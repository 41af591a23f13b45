-- Events after $1, until $2 bytes are reached, with the retention floor from the same snapshot.
-- A withheld event comes without its body, so that the cursor still passes it.
-- `OFFSET 0` keeps the planner from hashing every withheld account for each page.
SELECT firehose.floor, page.seq, page.kind,
       CASE WHEN NOT carries_content(page.kind)
                OR NOT EXISTS (SELECT FROM withheld_accounts w WHERE w.account_id = page.account_id OFFSET 0)
            THEN page.body END,
       page.account_id
FROM firehose
LEFT JOIN (
    SELECT seq, account_id, kind, body,
           sum(octet_length(body)) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) - octet_length(body) AS bytes_before
    FROM events WHERE seq > $1 ORDER BY seq LIMIT 256
) page ON page.bytes_before < $2
WHERE firehose.only_row
ORDER BY page.seq
