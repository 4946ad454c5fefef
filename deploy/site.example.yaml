# A trimtab site file. Paths are relative to this file, and an unknown key is an error.
# `trimtab init` writes one for your bundle, `trimtab check` tests it, and `trimtab reload` applies an edit.
# For completion in an editor, run `trimtab schema > site.schema.json`, and uncomment the next line.
# # yaml-language-server: $schema=site.schema.json

name: kiln1                 # MQTT topics start with trimtab/kiln1/
state_dir: /var/lib/trimtab # labs, history and installed models; the systemd unit allows only this folder

# A site needs a broker, OPC UA servers, or both.
mqtt:
  host: 127.0.0.1           # to any other machine, TLS is the default
  port: 1883

opcua:
  plc:
    url: opc.tcp://127.0.0.1:4840
    security: none          # plain text; remove this line once `trimtab certificate` has made certificates

# One entry for each input, named as the column that the model was trained on.
tags:
  kiln_speed: {opcua: plc, node: "nsu=urn:plc;s=KilnSpeed"}
  burning_zone:
    opcua: plc
    node: "nsu=urn:plc;s=BurningZoneRaw"
    scale: 0.1              # the model gets the reading times scale, plus offset
    offset: 0
    aliases: [TI-4711]      # other names by which a model may know it
  inlet_temp: {mqtt: plant/kiln1/inlet}  # a bare number, or {"value": .., "time": ..}
  meal_feed:
    mqtt: plant/kiln1/all
    field: feed             # one field of a JSON object
    stale_after: 30s        # by default, three of its usual gaps
  fuel_rate: {sparkplug: plant/edge1/kiln, metric: Fuel/Rate}

sensors:
  free_lime:
    model: models/free_lime # seeds the first start; after that, use `trimtab model install`
    scan: 1s                # or on_message
    mode: shadow            # writes nothing; then commission (quality held at 0); then active
    write:
      opcua: plc
      value: "nsu=urn:plc;s=FreeLime"
      quality: "nsu=urn:plc;s=FreeLimeQuality"  # 192 good, 64 uncertain, 0 bad
      heartbeat: "nsu=urn:plc;s=FreeLimeBeat"   # advances after each scan's writes were accepted
      limits: [0, 6]                            # a clamped value is uncertain
      rate_limit: {change: 0.5, per: 1min}      # optional; so is a value that is held back

    # Labs always come by MQTT (trimtab/kiln1/free_lime/lab) and `trimtab lab add`. Also:
    labs:
      folder: labs          # where the lab system drops files
      format: {timezone: Europe/Berlin}
      # opcua: {server: plc, value: "nsu=urn:plc;s=LabValue", sample_time: "nsu=urn:plc;s=LabTime"}

    # Training derives these limits from the data. Give one here only to replace it.
    lab_limits: [0, 10]
    inputs:
      kiln_speed: {range: [2.5, 4.5], limits: [0, 6], frozen_after: 2h}

    retrain: true           # the timer retrains it when due, and installs the result as a candidate
    promote: manual         # or auto: once the candidate is better on labs that neither was trained on

page: {host: 127.0.0.1, port: 8080}  # the status page, /metrics and /health; leave it out for none

keep:
  scans_mb: 500             # every scan with its inputs, all sensors together
  trend_mb: 500             # one prediction a minute, for reports
