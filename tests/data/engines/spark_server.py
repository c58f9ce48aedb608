"""A Spark Connect server on loopback: python -m tests.data.engines.spark_server PORT"""

import os
import signal
import sys
import tempfile


def local_session(folder, **settings):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    usual = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "2g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(folder),
    }
    return SparkSession.builder.master("local[2]").config(map=usual | settings).getOrCreate()


if __name__ == "__main__":
    connect = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": sys.argv[1],
    }
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with tempfile.TemporaryDirectory() as warehouse:
        local_session(warehouse, **connect)
        print("ready", flush=True)
        signal.pause()
