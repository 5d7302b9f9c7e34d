rules:
  - id: gateway/unrouted-model
    severity: high
    confidence: proven
    title: The gateway had no route for a requested model
    explanation: >
      Agents call models that nobody chose, for titles, summaries and checks of shell commands. When the
      gateway turns such a name away, the agent may wait, retry or go on without the result, and the score
      then measures the set-up. At 120 s a call, 15 shell commands use up a budget of 1,800 s.
    fix: Add the name to the gateway's routes, or make the agent ask for a model that has one.

  - id: gateway/model-without-route
    severity: high
    title: The agent will ask for a model that has no route
    explanation: >
      The agent's settings, or its defaults where they say nothing, name a model that the gateway's config
      does not route. A missing main model shows at once. A missing background or subagent model only
      makes tasks slow or fail, which looks like a weak model.
    fix: Set the agent's variable for that model to a routed name, or add the name to the gateway's routes.

knowledge:
  # What one rejected background call cost in a real evaluation. It is only ever used for estimates.
  stall_seconds: 120

  # The provider that LiteLLM infers from a bare name, which lets `anthropic/*` take it. First match wins.
  providers:
    bedrock: ([a-z-]+\.)?([a-z]{3,}|ai21)\.[a-z]|claude-.*-v\d:\d$
    anthropic: claude-([a-z]+-\d|\d|mythos-)
    openai: (ft:)?(gpt-(?!oss)|chatgpt-|o\d(-|$)|codex-|computer-use-|text-embedding-(3|ada))
    gemini: gemini-(exp-|.*-latest$)
    vertex_ai: gemini-
    cohere_chat: command-|c4ai-|north-|tiny-aya-
    ai21_chat: jamba-

  # Web tools in a request. Each pattern must match the whole name.
  provider_tool_types: ['web_(search|fetch)(_preview)?(_[\d_]+)?', 'openrouter:web_(search|fetch)', mcp]
  provider_tool_keys:
    - google_search(_retrieval)?
    - url_context
    - (enterprise_web|parallel_ai|exa_ai)_search
    - mcp_servers
  client_tool_names: ['(google_|litellm_)?web_?(search|fetch)']
  searching_models: ['.*-search-(preview|api)(-[\d-]+)?', '(.*[-/])?deep-research(-.*)?', '.*:online(:.*)?',
                     '(perplexity/)?sonar(-.*)?']

  # Field names in generic JSON Lines, in lower case and without punctuation, best first.
  fields:
    model: [requestedmodel, requestmodel, genairequestmodel, modelgroup, model, modelname, llmmodel, modelid]
    request: [request, req, requestbody, reqbody, body, payload, json, params, kwargs, data, attributes, fields,
              extra, context, http, httprequest, jsonpayload, proxyserverrequest, modelparameters, llm]
    response: [response, res, resp, responsebody, respbody, result]
    content: [tools, messages, input, contents, prompt]
    id: [requestid, reqid, callid, litellmcallid, id]
    phase: [event, type, phase, direction]
    path: [path, url, uri, endpoint, route, requestpath]
    status: [statuscode, httpstatus, httpstatuscode, responsestatus, responsecode, responsestatuscode,
             httpresponsestatuscode, status, code, outcome, success, ok]
    error: [error, err, errormessage, errormsg, errorstr, errorcode, errortype, exception]
    message: [message, msg, detail, reason]
    level: [level, levelname, severity]
    upstream: [upstreamstatus, upstreamstatuscode, upstreamcalls, apibase, deployment, deploymentid]
    time: [timestamp, time, ts, datetime, date, createdat, created, t]
    start: [starttime, start, startedat, sentat, requesttime, receivedat]
    end: [endtime, end, endedat, finishedat, completedat]
    seconds: [durations, durationsec, durationsecs, durationseconds, latencys, latencysec, latencyseconds,
              elapseds, elapsedsec, elapsedseconds, seconds, duration, latency, elapsed, responsetime]
    milliseconds: [durationms, latencyms, elapsedms, responsetimems, requestdurationms, tookms, timems, ms]
    microseconds: [durationus, latencyus]
    nanoseconds: [durationns, latencyns]
  success: [ok, 'success(ful)?', succeeded, 'completed?', done, 'true']
  pending: [pending, started, received, in_progress, queued]
  error_levels: ['err(or)?', 'warn(ing)?', fatal, critical]
  # A provider's words for a model that it lacks. They come through a route, or from a gateway that mimics them.
  provider_errors: [not_found_error, does not exist, '\wException - ', 'upstream (error|returned|responded|said)']
  no_route_errors:
    - (unknown|invalid|unsupported|unrecogni[sz]ed|no such)[ _-]model\b(?! (param|output|response))
    - no[ _-](matching |such )?route(?! to host)
    - no (deployment|backend|provider|upstream)s? (is |was )?(configured|found|for)
    - model\b.{0,120}\bnot (found|configured|routed|registered)
    - no available (channel|deployment|provider)s? for
    - model_?not_?found
    - unrout(ed|able)
