//! Words that could be said of any task, and so tell nothing about this one. Chinese is in Simplified
//! characters, with Taiwan's words beside the mainland's.

/// Found in any text, good or bad. English plurals and endings are found from the stems.
pub const EVERYDAY: &str = "
    a an the this that these those it its i me my we us our you your they them their he she his her there here who
    what which why how when where while if unless until because since so as than then and or but nor not no yes of in
    on at to for from by with without into onto over under about after before between through up down out off again
    also too very just only even still yet now all any some each every both few many much more most less other another
    such same own one two first last next be is are was were been am do does did done don doesn isn have has had will
    would can cannot could should must may might shall ll ve re always never often sometimes usually rather instead
    otherwise well really everything something anything nothing everyone someone else lot bit via whenever across

    get got make made take took go went gone give keep kept let put say said see saw seem look find found know think
    thought try tried use need want help work run ran add change update fix solve resolve check verify ensure start
    finish complete continue follow consider remember understand learn read write wrote written avoid prevent cause
    lead happen occur handle manage maintain improve optimize reduce increase provide create implement apply choose
    chose pick decide prefer plan review discuss ask tell share save spend catch break broke broken fail pass deploy
    build test debug refactor investigate adjust modify correct address trust rely assume focus stay become come
    communicate align inform organize measure monitor validate automate adopt invest pay matter turn set move

    的 了 是 在 和 与 及 或 也 都 就 才 又 还 再 很 更 最 太 不 没 无 有 要 会 能 可 应 该 把 被 让 给 对 从 到 向 为 以 于 而 但
    并 且 这 那 此 其 之 个 些 一 我 你 他 它 们 上 下 中 里 前 后 时 来 去 做 用 看 说 想 写 改 好 多 少 大 小 已 将 得 地 着 过
    等 每 各 先 请 吗 呢 吧 性 化 者 人 事 次 点 新 出 所 需 别 只 样 种 坑
    因为 所以 由于 因此 如果 否则 导致 造成 然后 可以 可能 应当 必须 一定 永远 总是 经常 定期 非常 比较 什么 如何 怎么 已经 现在 今天
    今日 目前 相关 部分 一下 一般 通常 其他 任何 所有 整体 进行 经过 通过 透过 根据 关于 以及 同时 务必 记得 建议 尽量 及时 及早 真正";

/// The stuff of generalities: a text with many of these and few particular words says little.
pub const ABSTRACT: &str = "
    thing stuff way time day today future problem issue bug error mistake failure case result outcome reason root
    solution approach method strategy practice principle pattern lesson note tip idea insight experience summary
    conclusion decision choice option step task job progress status session log report detail information general
    misc miscellaneous various several miscellany untitled title memory finding takeaway gotcha pitfall learning item
    code codebase software program project product system service application app module component feature function
    logic design architecture structure tool library framework technology dependency environment production config
    configuration setting data database input output user customer team teammate people developer engineer colleague
    stakeholder requirement documentation doc document comment name version release development process workflow
    performance security quality reliability stability maintainability readability scalability efficiency complexity
    productivity consistency clarity communication collaboration understanding misunderstanding optimization
    improvement implementation investigation management validation vulnerability risk debt value success goal effort
    attention care habit confidence surprise trouble edge part place point area regression coverage feedback cleanup

    good better best bad worse great right wrong proper appropriate careful thorough important essential critical key
    simple simpler complex easy easier hard difficult clean clear readable maintainable scalable reliable robust safe
    secure stable efficient effective consistent useful helpful powerful meaningful common possible potential
    unexpected necessary relevant related new old small large big long short high low quick fast slow early late
    regular frequent sure fine ok okay minor major strong weak overall real actual whole certain specific smooth
    technical modern future worth able interesting random weird strange daily weekly urgent incorrect

    variable class method interface abstraction layer modular coupling duplication repetition responsibility concern
    separate single style convention standard guideline rule refactoring commit unit integration automation metric
    alert dashboard observability backup access permission resource business stack platform infrastructure cloud
    scale growth cost benefit impact balance tradeoff priority scope expectation assumption question answer context
    knowledge skill growth mind everybody anyone others reader maintainer member person company organization
    subtle obvious explicit graceful flexible resilient healthy solid sensible reasonable suitable correct accurate
    incremental iterate iteration continuous gradual proactive upfront ahead along down road line eventually
    serve deliver enable allow support achieve embrace encourage establish define identify anticipate simplify
    minimize maximize protect respect seek strive treat benefit grow evolve depend involve require matter
    often ever everywhere truly huge serious devastating intuitive friendly external internal defensive fallback
    inevitable

    使用 处理 解决 修复 修正 修改 调整 更新 优化 改进 改善 提高 提升 减少 降低 增加 避免 防止 确保 保证 保持 确认 检查 验证 测试 排查
    调试 除错 分析 考虑 注意 了解 理解 学习 思考 讨论 沟通 协作 合作 选择 决定 采用 遵循 遵守 实现 实作 开发 设计 维护 扩展 扩充 重构
    部署 上线 发布 完成 发现 出现 发生 遇到 影响 管理 监控 记录 纪录 整理 总结 分享 养成 相信 关注 重视 编写 撰写 阅读 审查 节省 帮助

    问题 错误 异常 失败 故障 报错 有误 原因 结果 情况 状况 方法 方式 方案 办法 策略 原则 实践 实务 模式 经验 教训 心得 笔记 备忘 技巧
    事项 想法 结论 决策 重点 关键 细节 内容 东西 地方 工作 任务 进度 日志 日报 周报 杂项 标题 踩坑 小结 摘要 记忆 陷阱 若干 收获 要点
    代码 程式码 程式 程序 软件 软体 项目 专案 产品 系统 服务 应用 模块 模组 组件 元件 功能 函数 函式 逻辑 架构 结构 工具 框架 技术 套件
    依赖 环境 配置 设定 设置 数据库 资料库 数据 资料 输入 输出 用户 使用者 客户 团队 同事 成员 需求 文档 文件 注释 注解 命名 版本 流程
    性能 效能 安全 品质 质量 效率 体验 风险 成本 价值 目标 习惯 规范 标准 时间 边界 误会 业务 场景 过程 基础 能力 意识 态度

    重要 良好 最佳 合理 合适 适当 正确 正常 简单 复杂 容易 困难 清楚 清晰 简洁 稳定 可靠 可读 健壮 有效 高效 充分 完善 完整 仔细 小心
    谨慎 持续 常见 必要 潜在 强大 统一 一致 长期 成功 顺利

    变量 变数 抽象 职责 单一 耦合 内聚 风格 约定 单元 自动化 指标 告警 备份 权限 资源 平台 业界 成长 优先 范围 预期 假设 知识 技能
    公司 组织 别人 他人 大家 自己 明确 灵活 弹性 逐步 迭代 提前 事先 事后 日后 后期 初期 建设 建立 制定 评估 考量 纳入 找出 找到 做到
    达到 发挥 掌握 积累 累积 培养 加强 保障 面对 应对 对待 适合 不同 实际 具体 足够 更加 十分 往往 随便 奇怪 机制 体系 手段 因素 方面
    企业 重大 严重 平时 随意 友善 友好 直觉 角度 缺陷 忽视 背后 根基";
