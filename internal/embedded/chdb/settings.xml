<!-- Questlog writes this file at every start. Put your own server settings in ../config.xml. -->
<clickhouse>
    <display_name>{{.Name}}</display_name>
    <http_port>0</http_port>
    <!-- By default it reads its own size 20 times a second, even when idle. -->
    <memory_worker_period_ms>500</memory_worker_period_ms>
    <http_handlers>
        <rule>
            <headers><{{.SecretHeader}} from_env="{{.SecretVariable}}"/></headers>
            <handler><type>dynamic_query_handler</type></handler>
        </rule>
    </http_handlers>

    <!-- Every table survives a power cut, and a dropped one leaves no files behind. -->
    <merge_tree>
        <fsync_after_insert>1</fsync_after_insert>
        <fsync_part_directory>1</fsync_part_directory>
        <min_rows_to_fsync_after_merge>1</min_rows_to_fsync_after_merge>
        <!-- Questlog deals with broken parts, however many. Past these limits the engine would not start. -->
        <max_suspicious_broken_parts>1000000</max_suspicious_broken_parts>
        <max_suspicious_broken_parts_bytes>1000000000000000</max_suspicious_broken_parts_bytes>
    </merge_tree>
    <database_atomic_delay_before_drop_table_sec>0</database_atomic_delay_before_drop_table_sec>

    <!-- The owner may write anywhere already. A relative path goes under the first, which is beside the data folder: that holds no backup. -->
    <backups>
        <allowed_path>{{html .Backups}}</allowed_path>
        <allowed_path>/</allowed_path>
    </backups>

    <!-- With the setting below, a view reads its tables as its maker, so the analyst needs no grant on them. -->
    <ignore_empty_sql_security_in_create_view_query>0</ignore_empty_sql_security_in_create_view_query>

    <users_config>config.d/questlog.xml</users_config>
    <profiles>
        <default>
            <default_normal_view_sql_security>DEFINER</default_normal_view_sql_security>
            <!-- The default form spells out every shared expression again, which on a large view fills the memory. -->
            <explain_query_plan_default>legacy</explain_query_plan_default>
        </default>
        <analyst>
            <!-- Some settings name files, and this engine takes any path. So only those listed may change. -->
            <readonly>1</readonly>
            <cancel_http_readonly_queries_on_client_close>1</cancel_http_readonly_queries_on_client_close>
            <!-- A heavy query must not starve the games or hold up an erasure. -->
            <max_execution_time>60</max_execution_time>
            <max_memory_usage_for_user>4000000000</max_memory_usage_for_user>
            <max_concurrent_queries_for_user>16</max_concurrent_queries_for_user>
            <os_threads_nice_value_query>10</os_threads_nice_value_query>
            <constraints>
                {{- range .AnalystSettings}}
                <{{.}}><changeable_in_readonly/></{{.}}>
                {{- end}}
            </constraints>
        </analyst>
    </profiles>
    <users>
        <default>
            <no_password/>
            <profile>default</profile>
        </default>
        <analyst>
            <no_password/>
            <profile>analyst</profile>
            <grants>
                <query>GRANT NONE ON *.*</query>
                <query>GRANT SELECT ON information_schema.*</query>
                <query>GRANT SELECT ON INFORMATION_SCHEMA.*</query>
                {{- range .Views}}
                <query>GRANT SELECT ON {{$.Database}}.{{.}}</query>
                {{- end}}
            </grants>
        </analyst>
    </users>
</clickhouse>
